using Microsoft.EntityFrameworkCore;

namespace Service.Stock;

// Leak: a singleton resolves a transient DbContext from the root provider, which keeps each one to
// dispose at shutdown. Fix: CreateScope in StockChecker.
[Scenario("root-disposables")]
sealed class RootDisposables : Scenario
{
    public override void Configure(WebApplicationBuilder builder)
    {
        ShopDb.Seed(100);
        builder.Services
            .AddDbContext<ShopDb>(ShopDb.Use, ServiceLifetime.Transient, ServiceLifetime.Singleton)
            .AddSingleton<StockChecker>();
    }

    public override void Map(WebApplication app) =>
        app.MapGet("/check/{id}", (StockChecker checker) => checker.Count());

    public override Task Drive(Client client) => client.Get("/check", 600, parallel: 2);
}

sealed class StockChecker(IServiceProvider services)
{
    public int Count() => services.GetRequiredService<ShopDb>().Products.ToList().Count;
}
