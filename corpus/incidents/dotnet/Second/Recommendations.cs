using BitFaster.Caching.Lru;

namespace Service.Recommending;

// Healthy: a ConcurrentLru of BitFaster.Caching is at its capacity, and evicts.
[Scenario("recommendations")]
sealed class Recommendations : Scenario
{
    public override void Configure(WebApplicationBuilder builder) =>
        builder.Services.AddSingleton<Recommender>();

    public override void Map(WebApplication app) => app.MapGet("/for/{id}",
        (int id, Recommender recommender) => recommender.For(id / 2).Products.Count);

    public override Task Drive(Client client) => client.Get("/for", 5000);
}

sealed record Shortlist(List<Product> Products);

sealed class Recommender
{
    readonly ConcurrentLru<int, Shortlist> _byUser = new(1500);

    public Shortlist For(int user) => _byUser.GetOrAdd(user, id => new(Product.Page(id, 50)));
}
