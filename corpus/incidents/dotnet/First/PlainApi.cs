using Microsoft.EntityFrameworkCore;

namespace Service.Listing;

// Healthy: an ordinary API over EF Core, with a context for each request, after a burst of load.
[Scenario("plain-api")]
sealed class PlainApi : Scenario
{
    public override void Configure(WebApplicationBuilder builder)
    {
        ShopDb.Seed(5000);
        builder.Services.AddDbContext<ShopDb>(ShopDb.Use);
    }

    public override void Map(WebApplication app) =>
        app.MapGet("/products/{page}", (int page, ShopDb db) =>
            db.Products.OrderBy(p => p.Id).Skip(page % 50 * 100).Take(100).ToListAsync());

    public override Task Drive(Client client) => client.Get("/products", 1000);
}
