using System.Collections.Concurrent;

namespace Service.Sessions;

// Leak: each session is put into two services and removed from neither, so that emptying one frees
// almost nothing. Fix: remove it from both SessionStore._byId and PresenceTracker._online.
[Scenario("shared-roots")]
sealed class SharedRoots : Scenario
{
    public override void Configure(WebApplicationBuilder builder) =>
        builder.Services.AddSingleton<SessionStore>().AddSingleton<PresenceTracker>();

    public override void Map(WebApplication app) =>
        app.MapGet("/login/{id}", (int id, SessionStore store, PresenceTracker presence) =>
        {
            var session = new UserSession($"user-{id}", Product.Page(id, 40));
            store.Add(session);
            presence.Join(session);
        });

    public override Task Drive(Client client) => client.Get("/login", 3000);
}

sealed record UserSession(string User, List<Product> Basket);

sealed class SessionStore
{
    readonly ConcurrentDictionary<Guid, UserSession> _byId = new();

    public void Add(UserSession session) => _byId[Guid.NewGuid()] = session;
}

sealed class PresenceTracker
{
    readonly ConcurrentDictionary<string, UserSession> _online = new();

    public void Join(UserSession session) => _online[session.User] = session;
}
