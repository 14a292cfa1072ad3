using Prometheus;

namespace Service.Telemetry;

// Leak: a histogram is labelled with the item's path, so that each item makes a series for good.
// Fix: label shop_item_seconds with the route's template. Nothing is exported.
[Scenario("metric-labels")]
sealed class MetricLabels : Scenario
{
    public override void Map(WebApplication app) => app.MapGet("/items/{page}", (int page) =>
    {
        ShopMetrics.Requests.WithLabels("GET").Inc();
        for (var item = page * 10; item < page * 10 + 10; item++)
            ShopMetrics.ItemSeconds.WithLabels("GET", $"/items/{item}").Observe(0.01);
    });

    public override Task Drive(Client client) => client.Get("/items", 3000);
}

static class ShopMetrics
{
    public static readonly Counter Requests =
        Metrics.CreateCounter("shop_requests_total", "Requests", "method");
    public static readonly Histogram ItemSeconds =
        Metrics.CreateHistogram("shop_item_seconds", "Time for an item", "method", "path");
}
