using Microsoft.Extensions.Caching.Memory;

namespace Service.Search;

// Leak: search results are cached by query with no expiry and no size limit, beside a few entries
// that are cached properly. Fix: an expiry or a SizeLimit for the "search:" entries.
[Scenario("cache-no-limit")]
sealed class CacheNoLimit : Scenario
{
    public override void Configure(WebApplicationBuilder builder) =>
        builder.Services.AddMemoryCache();

    public override void Map(WebApplication app) =>
        app.MapGet("/search/{id}", (int id, IMemoryCache cache) =>
        {
            cache.Set($"tenant:{id % 50}", Text.Of(id, 200), TimeSpan.FromMinutes(5));
            return cache.GetOrCreate($"search:{id}", _ =>
                new SearchResult(Product.Page(id, 40)))!.Hits.Count;
        });

    public override Task Drive(Client client) => client.Get("/search", 4000);
}

sealed record SearchResult(List<Product> Hits);
