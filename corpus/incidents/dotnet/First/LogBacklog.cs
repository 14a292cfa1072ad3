using Serilog;
using Serilog.Configuration;
using Serilog.Core;
using Serilog.Events;

namespace Service.Shipping;

// Leak: a batching log sink with no queue limit stands before a collector that never answers.
// Fix: set QueueLimit, and a timeout in CollectorSink.EmitBatchAsync.
[Scenario("log-backlog")]
sealed class LogBacklog : Scenario
{
    public override void Configure(WebApplicationBuilder builder)
    {
        Log.Logger = new LoggerConfiguration().Enrich.FromLogContext()
            .WriteTo.Sink(new CollectorSink(), new BatchingOptions { QueueLimit = null })
            .CreateLogger();
        builder.Logging.ClearProviders().AddSerilog();
    }

    public override void Map(WebApplication app) =>
        app.MapGet("/ship/{id}", (int id, ILogger<LogBacklog> log) =>
        {
            foreach (var product in Product.Page(id, 10))
                log.LogInformation("Shipped {@Product} in order {Order}", product, id);
        });

    public override Task Drive(Client client) => client.Get("/ship", 2500);
}

sealed class CollectorSink : IBatchedLogEventSink
{
    public async Task EmitBatchAsync(IReadOnlyCollection<LogEvent> batch) =>
        await Task.Delay(TimeSpan.FromHours(1));
}
