using System.Collections.Frozen;

namespace Service.Catalog;

// Healthy: a large table is loaded once at the start, and cannot change.
[Scenario("lookup-table")]
sealed class LookupTable : Scenario
{
    public override void Configure(WebApplicationBuilder builder) =>
        builder.Services.AddSingleton(new ProductCatalog(200_000));

    public override void Map(WebApplication app) =>
        app.MapGet("/product/{id}", (int id, ProductCatalog catalog) => catalog.Find(id));

    public override Task Drive(Client client) => client.Get("/product", 2000);
}

sealed class ProductCatalog(int size)
{
    readonly FrozenDictionary<int, Product> _byId =
        Enumerable.Range(0, size).Select(Product.Make).ToFrozenDictionary(p => p.Id);

    public Product? Find(int id) => _byId.GetValueOrDefault(id);
}
