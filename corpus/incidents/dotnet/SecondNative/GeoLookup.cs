using System.IO.MemoryMappedFiles;

namespace Service.Geo;

// Native: each reload maps a new copy of a data file, and the old views stay in a list.
// Fix: dispose and remove the old entries of GeoDatabase._editions.
[Scenario("geo-lookup")]
sealed class GeoLookup : Scenario
{
    public override void Map(WebApplication app)
    {
        var database = new GeoDatabase();
        app.MapGet("/reload/{id}", (int id) =>
        {
            var path = $"cities-{id}.dat";
            using (var download = File.Create(path))
                download.SetLength(2 << 20);
            database.Reload(path);
            File.Delete(path);
        });
    }

    public override Task Drive(Client client) => client.Get("/reload", 70, parallel: 1);
}

sealed record Edition(MemoryMappedViewAccessor View, long Checksum);

sealed class GeoDatabase
{
    readonly List<Edition> _editions = [];

    public void Reload(string path)
    {
        using var file = MemoryMappedFile.CreateFromFile(path);
        var view = file.CreateViewAccessor();
        long checksum = 0;
        for (long at = 0; at < view.Capacity; at += 1024)
            checksum += view.ReadInt64(at);
        _editions.Add(new(view, checksum));
    }
}
