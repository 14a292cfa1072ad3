using System.Collections.Concurrent;

namespace Service.Labels;

// Healthy: a hand-written pool has filled in a burst of requests, and drops what exceeds its limit.
[Scenario("label-printer")]
sealed class LabelPrinter : Scenario
{
    public override void Configure(WebApplicationBuilder builder) =>
        builder.Services.AddSingleton<CanvasPool>();

    public override void Map(WebApplication app) =>
        app.MapGet("/labels/{id}", (int id, CanvasPool pool) =>
        {
            var sheet = Enumerable.Range(0, id % 50 == 0 ? 600 : 4).Select(_ => pool.Rent());
            foreach (var canvas in sheet.ToList())
            {
                canvas.Pixels[0] = (byte)id;
                pool.Return(canvas);
            }
        });

    public override Task Drive(Client client) => client.Get("/labels", 500);
}

sealed class Canvas
{
    public byte[] Pixels { get; } = new byte[256 * 192];
}

sealed class CanvasPool
{
    const int MostIdle = 512;
    readonly ConcurrentQueue<Canvas> _idle = new();

    public Canvas Rent() => _idle.TryDequeue(out var canvas) ? canvas : new Canvas();

    public void Return(Canvas canvas)
    {
        if (_idle.Count < MostIdle)
            _idle.Enqueue(canvas);
    }
}
