using Dapper;
using Microsoft.Data.Sqlite;

namespace Service.Baskets;

// Leak: values are pasted into the SQL, so Dapper caches each statement. It evicts only those that
// ran once, and each runs twice. Fix: pass the SKUs as a parameter in BasketRepository.Total.
[Scenario("basket-totals")]
sealed class BasketTotals : Scenario
{
    public override void Configure(WebApplicationBuilder builder)
    {
        ShopDb.Seed(20);
        builder.Services.AddScoped<BasketRepository>();
    }

    public override void Map(WebApplication app) =>
        app.MapGet("/order/{id}", (int id, BasketRepository baskets) =>
        {
            var skus = Enumerable.Range(id * 60, 60).Select(n => Text.Of(n, 48)).ToList();
            var quoted = baskets.Total(skus);
            return baskets.Total(skus) == quoted ? "confirmed" : "the prices have changed";
        });

    public override Task Drive(Client client) => client.Get("/order", 3000, parallel: 2);
}

sealed class BasketRepository
{
    public double Total(IEnumerable<string> skus)
    {
        using var connection = new SqliteConnection(ShopDb.Source);
        var list = string.Join(", ", skus.Select(sku => $"'{sku}'"));
        return connection.QuerySingle<double>(
            $"SELECT total(Price) FROM Products WHERE Sku IN ({list})");
    }
}
