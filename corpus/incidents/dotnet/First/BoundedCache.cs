using Microsoft.Extensions.Caching.Memory;

namespace Service.Pages;

// Healthy: a large cache with a size limit and an expiry is full, and evicts.
[Scenario("bounded-cache")]
sealed class BoundedCache : Scenario
{
    public override void Configure(WebApplicationBuilder builder) =>
        builder.Services.AddMemoryCache(cache => cache.SizeLimit = 3000);

    public override void Map(WebApplication app) =>
        app.MapGet("/page/{id}", (int id, IMemoryCache cache) =>
            cache.GetOrCreate($"page:{id}", entry =>
            {
                entry.SetSize(1).SetSlidingExpiration(TimeSpan.FromMinutes(20));
                return new RenderedPage(Text.Of(id, 10_000));
            })!.Html.Length);

    public override Task Drive(Client client) => client.Get("/page", 5000);
}

sealed record RenderedPage(string Html);
