using System.Runtime.InteropServices;
using System.Threading.Channels;

namespace Service.Video;

// Healthy: a fixed pool of 24 native buffers of 2 MiB. All of them are back in the pool.
[Scenario("video-frames")]
sealed class VideoFrames : Scenario
{
    readonly FramePool _pool = new(24);

    public override void Map(WebApplication app) => app.MapGet("/frame/{id}", async (int id) =>
    {
        var frame = await _pool.RentAsync();
        frame.Fill((byte)id);
        _pool.Return(frame);
    });

    public override Task Drive(Client client) => client.Get("/frame", 300);
}

sealed unsafe class FrameBuffer
{
    const int Size = 2 << 20;
    readonly void* _pixels = NativeMemory.Alloc(Size);

    public void Fill(byte shade) => NativeMemory.Fill(_pixels, Size, shade);
}

sealed class FramePool
{
    readonly Channel<FrameBuffer> _free;

    public FramePool(int capacity)
    {
        _free = Channel.CreateBounded<FrameBuffer>(capacity);
        for (var i = 0; i < capacity; i++)
            Return(new FrameBuffer());
    }

    public ValueTask<FrameBuffer> RentAsync() => _free.Reader.ReadAsync();

    public void Return(FrameBuffer frame) => _free.Writer.TryWrite(frame);
}
