using Newtonsoft.Json;

namespace Service.Addresses;

// Healthy: a hosted service fills an ordinary dictionary at start-up, and requests only read it.
[Scenario("postcodes")]
sealed class Postcodes : Scenario
{
    public override void Configure(WebApplicationBuilder builder) =>
        builder.Services.AddSingleton<PostcodeDirectory>().AddHostedService<PostcodeLoader>();

    public override void Map(WebApplication app) => app.MapGet("/postcode/{id}",
        (int id, PostcodeDirectory directory) => directory.Find($"{id:D6}"));

    public override Task Drive(Client client) => client.Get("/postcode", 1500);
}

sealed record District(string Code, string Streets, double Latitude);

sealed class PostcodeDirectory
{
    readonly Dictionary<string, District> _byCode = [];

    public void Add(District district) => _byCode.Add(district.Code, district);

    public District? Find(string code) => _byCode.GetValueOrDefault(code);
}

sealed class PostcodeLoader(PostcodeDirectory directory) : IHostedService
{
    public Task StartAsync(CancellationToken cancel)
    {
        foreach (var line in ReadLines())
            directory.Add(JsonConvert.DeserializeObject<District>(line)!);
        return Task.CompletedTask;
    }

    public Task StopAsync(CancellationToken cancel) => Task.CompletedTask;

    /// <summary>Stands for a file that is deployed with the service.</summary>
    static IEnumerable<string> ReadLines() => Enumerable.Range(0, 60_000).Select(n =>
        $$"""{"Code": "{{n:D6}}", "Streets": "{{Text.Of(n, 180)}}", "Latitude": {{n % 90}}}""");
}
