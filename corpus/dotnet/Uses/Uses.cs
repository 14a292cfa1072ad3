// Adds and removes in many ways. A comment FIELD:ROLE says what its line does to a field of Store, or
// to one that is named in full. A * means at start, and a + a collection within the collection.
using System.Collections.Concurrent;
using System.Collections.Immutable;
using System.Threading.Channels;

namespace Uses;

static class Program
{
    static Store _kept;

    static void Main()
    {
        _kept = new(new()); // _given:creates
        Console.WriteLine("{}");
        Console.ReadLine();
    }
}

interface ISweeper
{
    void Sweep(List<int> items);
}

sealed class Sweeper : ISweeper
{
    void ISweeper.Sweep(List<int> items) => items.RemoveAt(0); // _swept:removes
}

sealed class Borrower(HashSet<int> items)
{
    public void Return(int item) => items.Remove(item); // _lent:removes
}

sealed class Node(int value, Node next)
{
    public int Sum() => next == null ? value : value + 1;
}

static class Extensions
{
    public static void Trim(this Queue<int> queue) => queue.TryDequeue(out _); // _extended:removes

    public static T Checked<T>(T value) => value ?? throw new ArgumentNullException();
}

sealed class Store
{
    static readonly List<Store> All = new(); // All:creates*
    readonly ConcurrentDictionary<int, int> _direct = new(); // _direct:creates*
    readonly Dictionary<int, int> _table = Load();
    readonly List<int> _local = new(); // _local:creates*
    readonly List<int> _swept = new(); // _swept:creates*
    readonly HashSet<int> _lent = new(); // _lent:creates*
    readonly Queue<int> _extended = new(); // _extended:creates*
    readonly List<int> _checked = new(); // _checked:creates*
    readonly List<int> _alsoChecked = new(); // _alsoChecked:creates*
    readonly List<int> _captured = new(); // _captured:creates*
    readonly List<int> _awaited = new(); // _awaited:creates*
    readonly List<int> _escaping = new(); // _escaping:creates*
    readonly List<int> _bound = new(); // _bound:creates*
    readonly List<int> _guarded = new(); // _guarded:creates*
    readonly Dictionary<int, List<int>> _nested = new(); // _nested:creates*
    readonly Channel<int> _channel = Channel.CreateUnbounded<int>(); // _channel:creates*
    readonly string[] _slots = new string[8]; // _slots:creates*
    readonly Queue<int> _chosen = Environment.Is64BitProcess ? new() : null; // _chosen:creates*
    readonly Ledger.Book<int> _book = new();
    readonly Stack<int> _given;
    ImmutableList<int> _immutable = ImmutableList.Create<int>(); // _immutable:creates*
    List<int> _replaced = new(); // _replaced:creates*
    List<int> _exchanged = new(); // _exchanged:creates*
    string[] _growing = new string[1]; // _growing:creates*
    List<int> _lazy;
    Node _chain;

    public Store(Stack<int> given)
    {
        _given = given;
        All.Add(this); // All:adds
        Fill();
        Later = () => _captured.Add(1); // _captured:adds
    }

    public event Action Changed;

    public Action Later { get; }

    public List<int> Exposed { get; } = new(); // Exposed:creates* Exposed:escapes

    public List<int> Settable { get; set; } // Settable:escapes

    static Dictionary<int, int> Load()
    {
        var table = new Dictionary<int, int>(); // _table:creates*
        table[1] = 2; // _table:adds*
        return table;
    }

    void Fill() => _table.Add(3, 4); // _table:adds*

    public int Read(int key) => _table[key] + _table.Count + _table.Values.Sum();

    public bool Remember(int key) => _direct.TryAdd(key, key); // _direct:adds

    public void ThroughLocals(bool first)
    {
        var items = first ? _local : new List<int>();
        for (int i = 0; i < 3; i++)
            items.Add(i); // _local:adds
        items = new List<int>();
        items.Clear();
    }

    public void ThroughOthers(ISweeper sweeper)
    {
        sweeper.Sweep(_swept);
        new Borrower(_lent).Return(1);
        _extended.Trim();
        Extensions.Checked(_checked).Add(1); // _checked:adds
        Extensions.Checked(_alsoChecked).Clear(); // _alsoChecked:removes
        _book.Entries.Add(1); // Ledger.Book.Entries:adds
        ThreadPool.QueueUserWorkItem(Console.WriteLine, _escaping); // _escaping:escapes
        Array.ForEach([1], _bound.Add); // _bound:adds
    }

    public async Task Drain()
    {
        var items = _awaited;
        await Task.Yield();
        items.Clear(); // _awaited:removes
        _channel.Writer.TryWrite(1); // _channel:adds
        await _channel.Reader.ReadAsync(); // _channel:removes
    }

    public void Locked(int key)
    {
        lock (_guarded)
        {
            try
            {
                switch (key)
                {
                    case 0: case 2: return;
                    case 1: _guarded.Insert(0, key); break; // _guarded:adds
                }
            }
            catch (Exception e) when (e.HResult == key)
            {
                _guarded.Remove(key); // _guarded:removes
            }
        }
    }

    public void Group(int key)
    {
        if (_nested.TryGetValue(key, out var group))
            group.Add(key); // _nested:adds+
        _nested[key].ToList().Clear();
    }

    public void Replace(string text)
    {
        _replaced = new(); // _replaced:creates _replaced:removes
        Interlocked.Exchange(ref _exchanged, null); // _exchanged:removes
        (_lazy ??= new()).Add(1); // _lazy:creates _lazy:adds
        _immutable = _immutable.Add(1); // _immutable:adds
        _chain = new Node(1, _chain); // _chain:adds
        _slots[0] = text; // _slots:adds _slots:calls
        _slots[1] = null; // _slots:removes
        Array.Resize(ref _growing, 2); // _growing:adds
        _growing[1] = text; // _growing:adds
        Settable = new(); // Settable:creates Settable:removes
    }

    public void Subscribe()
    {
        Changed += Fire; // Changed:adds
        _ = new Timer(_ => Fire(), null, 1, 1);
    }

    void Fire() => Changed?.Invoke();

    public static Store Share()
    {
        var shared = new Stack<int>(); // _given:creates
        shared.Pop(); // _given:removes
        return new Store(shared);
    }
}
