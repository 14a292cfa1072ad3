namespace Service.Regions;

// Hang: a static constructor waits for a thread that uses the same class, and so waits for the
// constructor. Fix: do not wait for other threads in the static constructor of Countries.
[Scenario("region-settings")]
sealed class RegionSettings : CountedScenario
{
    protected override void Map(IEndpointRouteBuilder routes) =>
        routes.MapGet("/currency/{id}", (int id) => new CurrencyPicker().Pick(id));

    public override Task Drive(Client client) => Send(client, 14, "/currency");
}

sealed class CurrencyPicker
{
    public string Pick(int customer) => Countries.Currencies[customer % 2 == 0 ? "FR" : "SE"];
}

static class Countries
{
    public static readonly Dictionary<string, string> Currencies = [];

    static Countries()
    {
        var reader = new Thread(new CountryFile().Read) { IsBackground = true };
        reader.Start();
        reader.Join();
    }
}

sealed class CountryFile
{
    public void Read()
    {
        Countries.Currencies["FR"] = "EUR";
        Countries.Currencies["SE"] = "SEK";
    }
}
