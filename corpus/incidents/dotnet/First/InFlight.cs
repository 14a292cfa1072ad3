namespace Service.Checkout;

// Healthy: 400 requests are in progress, each with its data, and wait for a slow upstream.
[Scenario("in-flight")]
sealed class InFlight : Scenario
{
    int _started;

    public override void Configure(WebApplicationBuilder builder) =>
        builder.Services.AddScoped<CheckoutService>();

    public override void Map(WebApplication app) =>
        app.MapGet("/checkout/{id}", (int id, CheckoutService checkout, CancellationToken gone) =>
        {
            var total = checkout.RunAsync(id, gone);
            Interlocked.Increment(ref _started);
            return total;
        });

    public override Task Drive(Client client)
    {
        var expected = _started + 400;
        client.Start("/checkout", 400);
        return Until(() => _started >= expected);
    }
}

sealed class CheckoutService
{
    public async Task<decimal> RunAsync(int id, CancellationToken aborted)
    {
        var basket = Product.Page(id, 300);
        await Task.Delay(TimeSpan.FromSeconds(60), aborted); // Stands for the upstream call.
        return basket.Sum(product => product.Price);
    }
}
