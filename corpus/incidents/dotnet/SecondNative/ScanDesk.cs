using System.Runtime.InteropServices;

namespace Service.Scans;

// Native: pages leave their native memory to the finalizer, and the finalizer thread is stuck in
// the finalizer of a ScannerSession. Fix: do not block in a finalizer, and dispose each PageImage.
[Scenario("scan-desk")]
sealed class ScanDesk : Scenario
{
    public override void Map(WebApplication app)
    {
        app.MapGet("/connect/{id}", () => new ScannerSession().ToString());
        app.MapGet("/page/{id}", () => new PageImage().Length);
    }

    public override async Task Drive(Client client)
    {
        await client.Get("/connect", 1);
        await Until(() =>
        {
            GC.Collect();
            return ScannerSession.Closing;
        });
        await client.Get("/page", 2000);
        GC.Collect();
    }
}

sealed class ScannerSession
{
    public static volatile bool Closing;
    readonly ManualResetEventSlim _acknowledged = new();

    ~ScannerSession()
    {
        Closing = true;
        _acknowledged.Wait();
    }
}

sealed unsafe class PageImage : IDisposable
{
    public readonly int Length = 80_000;
    byte* _pixels;

    public PageImage()
    {
        _pixels = (byte*)NativeMemory.Alloc((nuint)Length);
        new Span<byte>(_pixels, Length).Fill(0xff);
    }

    ~PageImage() => Dispose();

    public void Dispose()
    {
        NativeMemory.Free(_pixels);
        _pixels = null;
    }
}
