using System.Data;
using BitFaster.Caching.Lfu;
using BitFaster.Caching.Lru;
using LazyCache;
using Microsoft.Extensions.Caching.Memory;
using Microsoft.Extensions.ObjectPool;
using Microsoft.Extensions.Primitives;
using Polly;
using Polly.Registry;
using Prometheus;
using Classic = System.Runtime.Caching;

namespace Libraries;

sealed class MemoryCacheForEver : Case
{
    readonly MemoryCache _cache = new(new MemoryCacheOptions());

    public override void Handle(int request) => _cache.Set(request, new Item());
}

sealed class MemoryCacheWithTokens : Case
{
    readonly MemoryCache _cache = new(new MemoryCacheOptions());
    readonly CancellationTokenSource _reset = new();

    public override void Handle(int request) =>
        _cache.Set(request, new Item(), new CancellationChangeToken(_reset.Token));
}

sealed class LazyCacheExpiring : Case
{
    readonly CachingService _cache = new();

    public override void Handle(int request) => _cache.GetOrAdd($"{request}", () => new Item());
}

sealed class ClassicCacheForEver : Case
{
    readonly Classic.MemoryCache _cache = new("for-ever");

    public override void Handle(int request) =>
        _cache.Set($"{request}", new Item(), new Classic.CacheItemPolicy());
}

sealed class ClassicCacheExpiring : Case
{
    readonly Classic.MemoryCache _cache = new("expiring");

    public override void Handle(int request) =>
        _cache.Set($"{request}", new Item(), DateTimeOffset.Now.AddHours(1));
}

sealed class LruFull : Case
{
    readonly ConcurrentLru<int, Item> _cache = new(1800);

    public override void Handle(int request) => _cache.GetOrAdd(request, _ => new Item());
}

sealed class LfuFull : Case
{
    readonly ConcurrentLfu<int, Item> _cache = new(1800);

    public override void Handle(int request)
    {
        _cache.GetOrAdd(request, _ => new Item());
        _cache.DoMaintenance();
    }
}

sealed class ClassicLruFull : Case
{
    readonly ClassicLru<int, Item> _cache = new(1800);

    public override void Handle(int request) => _cache.GetOrAdd(request, _ => new Item());
}

sealed class PoolAtRest : Case
{
    sealed class Buffer() : Item;

    readonly DefaultObjectPool<Buffer> _pool = new(new DefaultPooledObjectPolicy<Buffer>(), 5000);

    public override void Handle(int request) => _pool.Return(new Buffer());
}

sealed class TableRows : Case
{
    readonly DataTable _table = new() { Columns = { new DataColumn("item", typeof(Item)) } };

    public override void Handle(int request) => _table.Rows.Add(new Item());
}

sealed class PolicyPerAddress : Case
{
    readonly PolicyRegistry _policies = new();

    public override int Requests => 5000;

    public override void Handle(int request) =>
        _policies.Add($"/orders/{request}", Policy.Handle<IOException>().Retry(3));
}

sealed class LoggerPerOrder : Case
{
    readonly ILoggerFactory _loggers = LoggerFactory.Create(logging => logging.AddConsole());

    public override int Requests => 12_000;

    public override void Handle(int request) => _loggers.CreateLogger($"order-{request}");
}

sealed class FixedSeries : Case
{
    readonly Histogram _seconds = Metrics.CreateHistogram("seconds", "", "route");

    public override void Handle(int request) => _seconds.WithLabels($"/{request % 1500}").Observe(1);
}
