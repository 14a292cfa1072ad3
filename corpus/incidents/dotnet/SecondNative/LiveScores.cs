using System.Collections.Concurrent;
using System.IO.Compression;
using System.Security.Cryptography;

namespace Service.Sports;

// Native: each subscriber has a Brotli encoder, and subscribers that leave are never removed.
// Fix: remove them from ScoreFeed._subscribers, and dispose their streams.
[Scenario("live-scores")]
sealed class LiveScores : Scenario
{
    public override void Map(WebApplication app)
    {
        var feed = new ScoreFeed();
        app.MapGet("/follow/{id}", (int id) => feed.Follow(id));
    }

    public override Task Drive(Client client) => client.Get("/follow", 140);
}

sealed class Subscriber(Stream connection)
{
    readonly BrotliStream _output = new(connection, CompressionLevel.Optimal);

    public void Push(byte[] update)
    {
        _output.Write(update);
        _output.Flush();
    }
}

sealed class ScoreFeed
{
    readonly ConcurrentDictionary<int, Subscriber> _subscribers = new();
    readonly byte[] _standings = RandomNumberGenerator.GetBytes(150_000);

    public void Follow(int viewer) =>
        _subscribers.GetOrAdd(viewer, _ => new(Stream.Null)).Push(_standings);
}
