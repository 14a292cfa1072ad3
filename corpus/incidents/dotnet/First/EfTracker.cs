using Microsoft.EntityFrameworkCore;

namespace Service.Pricing;

// Leak: a singleton keeps one DbContext for good, so every row it ever read stays tracked.
// Fix: a context for each unit of work, AsNoTracking, or ChangeTracker.Clear.
[Scenario("ef-tracker")]
sealed class EfTracker : Scenario
{
    public override void Configure(WebApplicationBuilder builder)
    {
        ShopDb.Seed(200_000);
        builder.Services.AddDbContextFactory<ShopDb>(ShopDb.Use).AddSingleton<PriceService>();
    }

    public override void Map(WebApplication app) =>
        app.MapGet("/total/{page}", (int page, PriceService prices) => prices.Total(page));

    public override Task Drive(Client client) => client.Get("/total", 120, parallel: 1);
}

sealed class PriceService(IDbContextFactory<ShopDb> factory)
{
    readonly ShopDb _db = factory.CreateDbContext();

    public decimal Total(int page) =>
        _db.Products.Where(p =>
            p.Id >= page * 500 && p.Id < page * 500 + 500).ToList().Sum(p => p.Price);
}
