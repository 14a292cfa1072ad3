using System.Net;
using System.Net.Sockets;

namespace Service.Tax;

// Hang: one request holds a lock while it reads from a peer that never answers, and the others wait
// for the lock. Fix: set a timeout in RateFeed.Download, and download outside RateTable._sync.
[Scenario("tax-rates")]
sealed class TaxRates : CountedScenario
{
    // It never accepts, so a connection stays in its backlog and gets no answer.
    readonly TcpListener _authority = new(IPAddress.Loopback, 0);

    protected override void Map(IEndpointRouteBuilder routes)
    {
        _authority.Start();
        var table = new RateTable(new RateFeed((IPEndPoint)_authority.LocalEndpoint));
        routes.MapGet("/tax/{id}", (int id) => id * table.RateFor("DE"));
    }

    public override Task Drive(Client client) => Send(client, 30, "/tax");
}

sealed class RateTable(RateFeed feed)
{
    readonly object _sync = new();
    readonly Dictionary<string, decimal> _rates = [];

    public decimal RateFor(string country)
    {
        lock (_sync)
        {
            if (!_rates.TryGetValue(country, out var rate))
                _rates[country] = rate = feed.Download(country);
            return rate;
        }
    }
}

sealed class RateFeed(IPEndPoint server)
{
    public decimal Download(string country)
    {
        using var connection = new TcpClient();
        connection.Connect(server);
        using var writer = new StreamWriter(connection.GetStream()) { AutoFlush = true };
        writer.WriteLine(country);
        return decimal.Parse(new StreamReader(connection.GetStream()).ReadLine()!);
    }
}
