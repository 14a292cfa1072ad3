using System.Reactive.Linq;
using System.Reactive.Subjects;

namespace Service.Quotes;

// Leak: a scoped service subscribes to a singleton's Subject and drops the subscription.
// Fix: dispose the subscription in QuoteView.
[Scenario("rx-subscriptions")]
sealed class RxSubscriptions : Scenario
{
    public override void Configure(WebApplicationBuilder builder) =>
        builder.Services.AddSingleton<PriceFeed>().AddScoped<QuoteView>();

    public override void Map(WebApplication app) =>
        app.MapGet("/quote/{id}", (QuoteView view) => view.Last);

    public override Task Drive(Client client) => client.Get("/quote", 3000);
}

sealed class PriceFeed
{
    public Subject<decimal> Ticks { get; } = new();
}

sealed class QuoteView
{
    readonly List<Product> _rows = Product.Page(1, 40);

    public QuoteView(PriceFeed feed) =>
        feed.Ticks.Where(price => price > 0).DistinctUntilChanged().Subscribe(OnTick);

    public decimal Last => _rows[0].Price;

    void OnTick(decimal price) => _rows[0].Price = price;
}
