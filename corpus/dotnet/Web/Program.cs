using System.Collections.Concurrent;
using System.Data;
using System.Text.Json;

namespace Web;

sealed class Visit
{
    public string Path { get; init; }
    public byte[] Page { get; } = new byte[20_000];
}

/// <summary>The leak: keyed by request, so nothing is ever found again or removed.</summary>
static class Tracking
{
    public static readonly ConcurrentDictionary<string, Visit> Visits = new();
}

/// <summary>No leak: it keeps only the newest entries.</summary>
static class Recent
{
    const int Capacity = 100;

    public static readonly Queue<Visit> Pages = new();

    public static int Add(Visit visit)
    {
        lock (Pages)
        {
            if (Pages.Count == Capacity)
                Pages.Dequeue();
            Pages.Enqueue(visit);
            return Pages.Count;
        }
    }
}

/// <summary>A service that only the container holds: three leaks, and a cache that is none.</summary>
sealed class Audit
{
    readonly List<byte[]> bodies = new();
    readonly Dictionary<int, byte[]> headers = new();
    readonly DataTable table = new() { Columns = { { "page", typeof(byte[]) } } };
    readonly Queue<byte[]> latest = new();

    public int Add()
    {
        bodies.Add(new byte[12_000]);
        headers.Add(headers.Count, new byte[8_000]);
        table.Rows.Add(new object[] { new byte[10_000] });
        if (latest.Count == 20)
            latest.Dequeue();
        latest.Enqueue(new byte[10_000]);
        return bodies.Count;
    }
}

/// <summary>
/// <c>Web [ROUTE COUNT]...</c>: an ASP.NET Core app on a free loopback port. It sends itself COUNT
/// requests for each ROUTE (leak, bounded, audit or healthy), prints its answers, and does the same for
/// each such line of standard input.
/// </summary>
static class Program
{
    static async Task Main(string[] args)
    {
        var builder = WebApplication.CreateBuilder();
        builder.Logging.ClearProviders();
        builder.WebHost.UseUrls("http://127.0.0.1:0");
        builder.Services.AddSingleton<Audit>();
        await using var app = builder.Build();

        app.MapGet("/leak", (HttpContext context) =>
            Tracking.Visits.TryAdd(context.TraceIdentifier, new Visit { Path = context.Request.Path }));
        app.MapGet("/bounded", (HttpContext context) => Recent.Add(new Visit { Path = context.Request.Path }));
        app.MapGet("/healthy", (HttpContext context) => new Visit { Path = context.Request.Path }.Page.Length);
        app.MapGet("/audit", (Audit audit) => audit.Add());
        await app.StartAsync();

        using var client = new HttpClient { BaseAddress = new Uri(app.Urls.Single()) };
        for (var words = args; words != null; words = Console.ReadLine()?.Split(' '))
        {
            foreach (var load in words.Chunk(2))
                await Load(client, load[0], int.Parse(load[1]));
            Console.WriteLine(JsonSerializer.Serialize(new
            {
                url = client.BaseAddress,
                leak = "Web.Tracking.Visits",
                bounded = "Web.Recent.Pages",
                type = typeof(Visit).FullName,
                count = Tracking.Visits.Count,
            }));
        }
    }

    static async Task Load(HttpClient client, string route, int count)
    {
        for (int i = 0; i < count; i++)
            await client.GetStringAsync(route);
    }
}
