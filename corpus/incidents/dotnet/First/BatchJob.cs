using Microsoft.EntityFrameworkCore;

namespace Service.Exports;

// Healthy: a job has read its rows into a local list, and is working through them.
[Scenario("batch-job")]
sealed class BatchJob : Scenario
{
    public override void Configure(WebApplicationBuilder builder)
    {
        ShopDb.Seed(200_000);
        builder.Services.AddDbContextFactory<ShopDb>(ShopDb.Use).AddSingleton<NightlyExport>()
            .AddHostedService(services => services.GetRequiredService<NightlyExport>());
    }

    public override void Map(WebApplication app) =>
        app.MapGet("/status/{id}", (NightlyExport export) => export.Loaded.Task);

    public override Task Drive(Client client) => client.Get("/status", 500);
}

sealed class NightlyExport(IDbContextFactory<ShopDb> factory) : BackgroundService
{
    public TaskCompletionSource Loaded { get; } =
        new(TaskCreationOptions.RunContinuationsAsynchronously);

    protected override async Task ExecuteAsync(CancellationToken stop)
    {
        await using var db = await factory.CreateDbContextAsync(stop);
        var rows = await db.Products.AsNoTracking().ToListAsync(stop);
        Loaded.SetResult();
        foreach (var _ in rows.Chunk(100))
            await Task.Delay(300, stop); // Stands for an upload.
    }
}
