using NLog;
using NLog.Targets;

namespace Service.Support;

// Leak: a page for support staff shows the last log lines from an NLog MemoryTarget, which keeps
// all of them by default. Fix: set MaxLogsCount on RecentLogs._target.
[Scenario("support-page")]
sealed class SupportPage : Scenario
{
    static readonly Logger Log = LogManager.GetCurrentClassLogger();

    public override void Configure(WebApplicationBuilder builder) =>
        builder.Services.AddSingleton(new RecentLogs());

    public override void Map(WebApplication app)
    {
        app.MapGet("/sync/{id}", (int id) => Product.Page(id, 20).ForEach(product =>
            Log.Info("Synchronized {Sku}: {Description}", product.Sku, product.Description)));
        app.MapGet("/logs/{id}", (RecentLogs logs) => logs.Tail());
    }

    public override async Task Drive(Client client)
    {
        await client.Get("/sync", 2500);
        await client.Get("/logs", 2);
    }
}

sealed class RecentLogs
{
    readonly MemoryTarget _target = new("recent");

    public RecentLogs() =>
        LogManager.Setup().LoadConfiguration(rules => rules.ForLogger().WriteTo(_target));

    public string[] Tail() => _target.Logs.TakeLast(100).ToArray();
}
