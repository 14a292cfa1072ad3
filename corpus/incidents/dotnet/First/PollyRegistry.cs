using Polly;
using Polly.Registry;

namespace Service.Partners;

// Leak: resilience pipelines are looked up by the whole URL, so that the registry makes one for
// each. Fix: key PartnerGateway._pipelines by the host.
[Scenario("polly-registry")]
sealed class PollyRegistry : Scenario
{
    public override void Configure(WebApplicationBuilder builder) =>
        builder.Services.AddSingleton<PartnerGateway>();

    public override void Map(WebApplication app) =>
        app.MapGet("/stock/{page}", (int page, PartnerGateway gateway) =>
            Enumerable.Range(page * 5, 5).Sum(id => gateway.Call($"/partner/stock/{id}")));

    public override Task Drive(Client client) => client.Get("/stock", 2500);
}

sealed class PartnerGateway
{
    readonly ResiliencePipelineRegistry<string> _pipelines = new();

    public int Call(string url) => _pipelines
        .GetOrAddPipeline(url, pipeline =>
            pipeline.AddRetry(new()).AddCircuitBreaker(new()).AddTimeout(TimeSpan.FromSeconds(5)))
        .Execute(() => url.Length);
}
