namespace Service.Images;

// Healthy: a hand-written LRU cache is full, and evicts.
[Scenario("thumbnails")]
sealed class Thumbnails : Scenario
{
    public override void Configure(WebApplicationBuilder builder) =>
        builder.Services.AddSingleton<ThumbnailService>();

    public override void Map(WebApplication app) => app.MapGet("/thumbnail/{id}",
        (int id, ThumbnailService thumbnails) => thumbnails.Get(id).Jpeg.Length);

    public override Task Drive(Client client) => client.Get("/thumbnail", 4000);
}

sealed record Thumbnail(byte[] Jpeg);

sealed class ThumbnailService
{
    readonly LruCache<int, Thumbnail> _recent = new(2500);

    public Thumbnail Get(int image) => _recent.GetOrAdd(image, _ => new(new byte[12_000]));
}

sealed class LruCache<TKey, TValue>(int capacity) where TKey : notnull
{
    readonly Dictionary<TKey, LinkedListNode<(TKey Key, TValue Value)>> _nodes = [];
    readonly LinkedList<(TKey Key, TValue Value)> _order = [];

    public TValue GetOrAdd(TKey key, Func<TKey, TValue> make)
    {
        lock (_nodes)
        {
            if (_nodes.TryGetValue(key, out var node))
                _order.Remove(node);
            else
                _nodes[key] = node = new((key, make(key)));
            _order.AddFirst(node);
            if (_nodes.Count > capacity)
            {
                _nodes.Remove(_order.Last!.Value.Key);
                _order.RemoveLast();
            }
            return node.Value.Value;
        }
    }
}
