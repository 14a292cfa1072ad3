using System.Diagnostics;
using System.Threading.Channels;
using OpenTelemetry;
using OpenTelemetry.Trace;

namespace Service.Consumers;

// Leak: a consumer's loop starts an Activity for each message and never stops it, so that each is
// the parent of the next. Fix: `using` in OrderConsumer.ExecuteAsync. There is no exporter.
[Scenario("activity-chain")]
sealed class ActivityChain : Scenario
{
    public override void Configure(WebApplicationBuilder builder) => builder.Services
        .AddSingleton(Sdk.CreateTracerProviderBuilder().AddSource("Orders").Build())
        .AddSingleton(Channel.CreateBounded<int>(100))
        .AddHostedService<OrderConsumer>();

    public override void Map(WebApplication app) =>
        app.MapGet("/orders/{page}", async (int page, Channel<int> orders) =>
        {
            for (var id = page * 4; id < page * 4 + 4; id++)
                await orders.Writer.WriteAsync(id);
        });

    public override Task Drive(Client client) => client.Get("/orders", 1500);
}

sealed class OrderConsumer(Channel<int> orders) : BackgroundService
{
    static readonly ActivitySource Source = new("Orders");

    protected override async Task ExecuteAsync(CancellationToken stop)
    {
        await foreach (var id in orders.Reader.ReadAllAsync(stop))
        {
            Source.StartActivity("process order")
                ?.SetTag("order.id", id).SetTag("message.body", Text.Of(id, 3000));
        }
    }
}
