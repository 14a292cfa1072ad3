using Microsoft.Extensions.Options;

namespace Service.Taxes;

// Leak: a scoped service calls IOptionsMonitor.OnChange and drops what it returns.
// Fix: dispose the result in TaxCalculator, or read CurrentValue instead.
[Scenario("options-onchange")]
sealed class OptionsOnChange : Scenario
{
    public override void Configure(WebApplicationBuilder builder) =>
        builder.Services.Configure<TaxOptions>(builder.Configuration.GetSection("Tax"))
            .AddScoped<TaxCalculator>();

    public override void Map(WebApplication app) =>
        app.MapGet("/tax/{id}", (int id, TaxCalculator tax) => tax.For(id));

    public override Task Drive(Client client) => client.Get("/tax", 4000);
}

sealed class TaxOptions
{
    public decimal Rate { get; set; } = 0.2m;
}

sealed class TaxCalculator
{
    readonly Dictionary<int, decimal> _bands =
        Enumerable.Range(0, 300).ToDictionary(n => n, n => (decimal)n);
    TaxOptions _options;

    public TaxCalculator(IOptionsMonitor<TaxOptions> monitor)
    {
        _options = monitor.CurrentValue;
        monitor.OnChange(changed => _options = changed);
    }

    public decimal For(int id) => _bands[id % 300] * _options.Rate;
}
