using System.Security.Cryptography;

namespace Service.Scores;

// Healthy: twelve requests at a time contend for one lock, and each holds it for a short sum.
[Scenario("leaderboard")]
sealed class Leaderboard : Scenario
{
    public override void Map(WebApplication app)
    {
        ThreadPool.SetMinThreads(24, 24);
        var board = new ScoreBoard();
        app.MapGet("/score/{id}", (int id) => board.Submit(id));
    }

    public override Task Drive(Client client) => client.Keep("/score", parallel: 12);
}

sealed class ScoreBoard
{
    readonly object _sync = new();
    readonly int[] _scores = new int[20_000];

    public int Submit(int player)
    {
        var score = RandomNumberGenerator.GetInt32(1_000_000);
        lock (_sync)
        {
            _scores[player % _scores.Length] = score;
            return _scores.Order().Count(other => other > score);
        }
    }
}
