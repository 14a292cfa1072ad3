using System.Collections.Concurrent;

namespace Service.Manuals;

// Hang: responses are cached for their headers and never read, so each keeps one of the
// HttpClient's 8 connections. Fix: dispose the response in DocumentStore.ExistsAsync.
[Scenario("manual-links")]
sealed class ManualLinks : CountedScenario
{
    protected override void Map(IEndpointRouteBuilder routes)
    {
        var store = new DocumentStore();
        routes.MapGet("/document", () => Results.Bytes(new byte[20_000]));
        routes.MapGet("/link/{id}", (int id, HttpRequest request) =>
            store.ExistsAsync(request.Host, id));
    }

    public override async Task Drive(Client client)
    {
        await client.Get("/link", DocumentStore.Connections, parallel: 1);
        await Send(client, 120, "/link");
    }
}

sealed class DocumentStore
{
    public const int Connections = 8;

    readonly ConcurrentDictionary<int, HttpResponseMessage> _known = new();
    readonly HttpClient _http =
        new(new SocketsHttpHandler { MaxConnectionsPerServer = Connections, UseProxy = false })
        {
            Timeout = Timeout.InfiniteTimeSpan,
        };

    public async Task<bool> ExistsAsync(HostString host, int document)
    {
        if (!_known.TryGetValue(document, out var response))
        {
            _known[document] = response = await _http.GetAsync($"http://{host}/document",
                HttpCompletionOption.ResponseHeadersRead);
        }
        return response.IsSuccessStatusCode;
    }
}
