using System.Collections.Concurrent;
using Microsoft.Data.Sqlite;

namespace Service.Pivots;

// Native: each upload is loaded into an in-memory SQLite database, which is never closed.
// Fix: expire the entries of Workspaces._open, and dispose their connections.
[Scenario("pivot-tables")]
sealed class PivotTables : Scenario
{
    public override void Map(WebApplication app)
    {
        var workspaces = new Workspaces();
        app.MapGet("/upload/{id}", (int id) => workspaces.Load(id));
    }

    public override Task Drive(Client client) => client.Get("/upload", 260, parallel: 2);
}

sealed class Workspaces
{
    readonly ConcurrentDictionary<int, SqliteConnection> _open = new();

    public void Load(int upload)
    {
        var connection = _open[upload] = new SqliteConnection("Data Source=:memory:");
        connection.Open();
        using var command = connection.CreateCommand();
        command.CommandText = """
            CREATE TABLE Sheet AS
            WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000)
            SELECT i, printf('Row %0220d', i) FROM n;
            """;
        command.ExecuteNonQuery();
    }
}
