using System.Runtime.InteropServices;

namespace Service.Calls;

// Native: a hand-written pool grows when it is empty, and calls that are dropped never return their
// block. Fix: return the block to SlabPool in a finally block in CallMixer.Mix.
[Scenario("call-audio")]
sealed class CallAudio : Scenario
{
    public override void Map(WebApplication app)
    {
        var mixer = new CallMixer(new SlabPool());
        app.MapGet("/call/{id}", (int id) => mixer.Mix(id));
    }

    public override Task Drive(Client client) => client.Get("/call", 4500);
}

struct Slab
{
    public nint Address;
    public bool Rented;
}

sealed class SlabPool
{
    public const int SlabSize = 96 << 10;
    readonly object _sync = new();
    Slab[] _slabs = new Slab[16];
    int _count;

    public (int Slot, nint Address) Rent()
    {
        lock (_sync)
        {
            var slot = Array.FindIndex(_slabs, 0, _count, slab => !slab.Rented);
            if (slot < 0)
            {
                if (_count == _slabs.Length)
                    Array.Resize(ref _slabs, _count * 2);
                _slabs[slot = _count++].Address = Marshal.AllocHGlobal(SlabSize);
            }
            _slabs[slot].Rented = true;
            return (slot, _slabs[slot].Address);
        }
    }

    public void Return(int slot)
    {
        lock (_sync)
            _slabs[slot].Rented = false;
    }
}

sealed class CallMixer(SlabPool pool)
{
    public unsafe bool Mix(int call)
    {
        var (slot, samples) = pool.Rent();
        NativeMemory.Fill((void*)samples, SlabPool.SlabSize, 0x80);
        var dropped = call % 3 == 0;
        if (dropped)
            return false;
        pool.Return(slot);
        return true;
    }
}
