namespace Service.Downloads;

// Leak: each request links a token source to ApplicationStopping, and never disposes it.
// Fix: dispose the linked source in Download.
[Scenario("linked-tokens")]
sealed class LinkedTokens : Scenario
{
    public override void Configure(WebApplicationBuilder builder) =>
        builder.Services.AddScoped<Download>();

    public override void Map(WebApplication app) =>
        app.MapGet("/download/{id}", (Download download, CancellationToken aborted) =>
            download.Run(aborted));

    public override Task Drive(Client client) => client.Get("/download", 3000);
}

sealed class Download(IHostApplicationLifetime lifetime)
{
    readonly MemoryStream _body = new(12_000);

    public int Run(CancellationToken aborted)
    {
        var stopping = lifetime.ApplicationStopping;
        var either = CancellationTokenSource.CreateLinkedTokenSource(aborted, stopping);
        either.Token.Register(Abandon);
        return _body.Capacity;
    }

    void Abandon() => _body.SetLength(0);
}
