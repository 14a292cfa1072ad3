using System.Threading.Channels;

namespace Service.Webhooks;

// Leak: an unbounded channel stands before a consumer that is slower than its producers.
// Fix: Channel.CreateBounded in WebhookQueue, or a faster WebhookSender.
[Scenario("channel-backlog")]
sealed class ChannelBacklog : Scenario
{
    public override void Configure(WebApplicationBuilder builder) =>
        builder.Services.AddSingleton<WebhookQueue>().AddHostedService<WebhookSender>();

    public override void Map(WebApplication app) =>
        app.MapGet("/event/{id}", (int id, WebhookQueue queue) =>
        {
            var tenant = id % 10 == 0 ? $"tenant-{id % 70}" : "tenant-big";
            return queue.Pending.Writer.TryWrite(new Webhook(tenant, Text.Of(id, 6000)));
        });

    public override Task Drive(Client client) => client.Get("/event", 4000);
}

sealed record Webhook(string Tenant, string Body);

sealed class WebhookQueue
{
    public Channel<Webhook> Pending { get; } =
        Channel.CreateUnbounded<Webhook>(new() { SingleReader = true });
}

sealed class WebhookSender(WebhookQueue queue) : BackgroundService
{
    protected override async Task ExecuteAsync(CancellationToken stop)
    {
        await foreach (var _ in queue.Pending.Reader.ReadAllAsync(stop))
            await Task.Delay(500, stop);
    }
}
