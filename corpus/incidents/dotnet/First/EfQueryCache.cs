using System.Linq.Expressions;
using Microsoft.EntityFrameworkCore;

namespace Service.Filters;

// Leak: a filter builder puts values into the expression as constants, so that EF compiles and
// caches each query anew (up to about a thousand of them). Fix: pass the values as parameters.
[Scenario("ef-query-cache")]
sealed class EfQueryCache : Scenario
{
    public override void Configure(WebApplicationBuilder builder)
    {
        ShopDb.Seed(100);
        builder.Services.AddDbContext<ShopDb>(ShopDb.Use);
    }

    public override void Map(WebApplication app) =>
        app.MapGet("/filter/{id}", (int id, ShopDb db) =>
            db.Products.AsNoTracking().Count(AnyOf(id)));

    public override Task Drive(Client client) => client.Get("/filter", 250, parallel: 2);

    static Expression<Func<Product, bool>> AnyOf(int id)
    {
        var product = Expression.Parameter(typeof(Product), "p");
        var skus = Enumerable.Range(id * 400, 400).Select(n => Text.Of(n, 36)).ToList();
        var sku = Expression.Property(product, "Sku");
        var body = Expression.Call(Expression.Constant(skus), "Contains", null, sku);
        return Expression.Lambda<Func<Product, bool>>(body, product);
    }
}
