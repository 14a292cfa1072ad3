using System.Collections.Concurrent;
using Service.Catalog;

namespace Service.Payments;

// Leak: idempotency records are never removed. So far they are about 7% of a heap that a fixed
// catalog fills. Fix: expire the entries of IdempotencyStore._seen.
[Scenario("small-leak")]
sealed class SmallLeak : Scenario
{
    public override void Configure(WebApplicationBuilder builder) =>
        builder.Services.AddSingleton(new ProductCatalog(500_000)).AddSingleton<IdempotencyStore>();

    public override void Map(WebApplication app) =>
        app.MapGet("/pay/{id}", (int id, ProductCatalog catalog, IdempotencyStore store) =>
            store.Remember(Guid.NewGuid(),
                new Receipt(catalog.Find(id)!.Price, Text.Of(id, 2200))));

    public override Task Drive(Client client) => client.Get("/pay", 3000);
}

sealed record Receipt(decimal Amount, string Response);

sealed class IdempotencyStore
{
    readonly ConcurrentDictionary<Guid, Receipt> _seen = new();

    public bool Remember(Guid key, Receipt receipt) => _seen.TryAdd(key, receipt);
}
