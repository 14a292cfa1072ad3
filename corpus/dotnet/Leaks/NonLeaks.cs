using System.Buffers;
using System.Runtime.InteropServices;
using Corpus;

namespace Leaks;

/// <summary>Much memory that is no managed leak.</summary>
static class NonLeaks
{
    const int Total = 24 << 20;

    static readonly CancellationTokenSource Stopping = new();
    static readonly List<Widget> Open = [];
    static readonly Settings Settings = new();
    static object Kept;

    [Scenario("native")]
    public static unsafe object Native()
    {
        const int block = 1 << 16, bytes = 4 * Total;
        for (int i = 0; i < bytes / block; i++)
            NativeMemory.Fill(NativeMemory.Alloc(block), block, 1);
        // Address space that was never written to costs nothing.
        NativeMemory.AllocZeroed(4 * Total);
        return new { Shape = "native-leak", Bytes = bytes + 4 * Total };
    }

    [Scenario("garbage")]
    public static object Garbage()
    {
        GC.TryStartNoGCRegion(Total + (8 << 20));
        for (int i = 0; i < Total / Plant.Each; i++)
            Kept = new Heavy();
        return new { Shape = "garbage", Bytes = Total };
    }

    [Scenario("pool")]
    public static object Pool()
    {
        var rented = Enumerable.Range(0, 6).Select(_ => ArrayPool<byte>.Shared.Rent(Total / 6)).ToList();
        rented.ForEach(buffer => ArrayPool<byte>.Shared.Return(buffer));
        return new { Shape = "pooled-buffers", Bytes = Total / 6 * 5 };
    }

    /// <summary>One large response, whose blocks then go back to the server's pool.</summary>
    [Scenario("kestrel")]
    public static object Kestrel()
    {
        var app = Plant.WebApp(_ => { });
        // Somewhat more than is expected, as an idle pool lets go of a few blocks now and then.
        app.MapGet("/", (HttpResponse response) => response.Body.WriteAsync(new byte[Total / 5 * 6]).AsTask());
        app.Start();
        using (var client = new HttpClient())
            client.GetStreamAsync(app.Urls.Single()).Result.CopyTo(Stream.Null);
        Kept = app;
        return new { Shape = "pooled-buffers", Bytes = Total };
    }

    [Scenario("holes")]
    public static object Holes()
    {
        const int holes = 24;
        Kept = Planted.OnPassingThread(() =>
            Enumerable.Range(0, holes).Select(_ => (Hole: new byte[Total / holes], Wall: new byte[90_000]))
                .ToList().Select(pair => pair.Wall).ToList());
        GC.Collect();
        return new { Shape = "free-space", Bytes = Total };
    }

    [Scenario("pins")]
    public static object Pins()
    {
        GC.TryStartNoGCRegion(Total + (8 << 20));
        Planted.OnPassingThread(() => Enumerable.Range(0, Total / Plant.Each)
            .Select(_ => (Hole: new Heavy(), Pin: GCHandle.Alloc(new byte[8], GCHandleType.Pinned)))
            .ToList().Count);
        GC.Collect();
        return new { Shape = "free-space", Bytes = Total };
    }

    [Scenario("free-list")]
    public static object FreeList()
    {
        const int nodeSize = 80;
        Enumerable.Range(0, Total / nodeSize).Select(_ => Stopping.Token.Register(() => { }))
            .ToList().ForEach(registration => registration.Dispose());
        return new { Shape = "token-registrations", Bytes = Total };
    }

    [Scenario("delays")]
    public static object Delays()
    {
        const int delaySize = 168;
        for (int i = 0; i < Total / delaySize; i++)
            Task.Delay(TimeSpan.FromDays(1));
        return new { Shape = "timers", Bytes = Total };
    }

    /// <summary>This is a leak: the buffer went back to the pool with its references.</summary>
    [Scenario("full-buffer")]
    public static object FullBuffer()
    {
        var buffers = new[] { ArrayPool<Row>.Shared.Rent(Plant.Count), ArrayPool<Row>.Shared.Rent(Plant.Count) };
        Plant.Repeat(i => buffers[0][i] = new Row());
        // The last one stays with this thread, and goes when that ends.
        Array.ForEach(buffers, buffer => ArrayPool<Row>.Shared.Return(buffer));
        return new { Type = "Leaks.Row", Plant.Count };
    }

    /// <summary>Unsubscribing would free nothing: the list is what holds them.</summary>
    [Scenario("held-subscribers")]
    public static object HeldSubscribers()
    {
        Plant.Repeat(_ => Open.Add(new Widget()));
        Open.ForEach(widget => Settings.Changed += widget.OnChanged);
        return new { Root = "Leaks.NonLeaks.Open" };
    }
}
