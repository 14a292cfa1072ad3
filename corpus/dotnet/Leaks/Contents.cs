using System.Collections;
using System.Collections.Concurrent;
using System.Collections.ObjectModel;
using System.Runtime.CompilerServices;
using System.Threading.Channels;
using Corpus;

namespace Leaks;

sealed class Basket : List<int>
{
    public int Discount = 15;
}

sealed class Customer
{
    public readonly List<long> Unused = [], Shrunk = new(100) { 1 };
}

/// <summary>Collections of each kind, after removals, with the entries that they enumerate.</summary>
static class Contents
{
    const int Customers = 3000;

    static readonly List<object> Kept = [];

    static object Of(object collection, IEnumerable entries)
    {
        Kept.Add(collection);
        return new { Address = new Address(collection), Entries = entries.Cast<object>().ToList() };
    }

    static object Of(IEnumerable collection) => Of(collection, collection);

    static object Table(IDictionary table)
    {
        for (int i = 0; i < 40; i++)
            table.Add($"k{i}", $"v{i}");
        for (int i = 0; i < 40; i += 3)
            table.Remove($"k{i}");
        return Of(table, table.Keys.Cast<string>().Select(key => new[] { key, table[key] }));
    }

    static object Bag(ICollection<int> collection)
    {
        for (int i = 0; i < 40; i++)
            collection.Add(i * 7 % 40);
        for (int i = 0; i < 40; i += 3)
            collection.Remove(i);
        return Of(collection);
    }

    /// <summary>Takes as it adds, so that a ring goes round and a chain has several segments.</summary>
    static List<int> Churn(Action<int> add, Func<int> take)
    {
        var left = new List<int>();
        for (int i = 0; i < 200; i++)
        {
            add(i);
            left.Add(i);
            if (i % 2 == 1)
                left.Remove(take());
        }
        return left;
    }

    static object Flow(IProducerConsumerCollection<int> flow)
    {
        Churn(i => flow.TryAdd(i), () => flow.TryTake(out int taken) ? taken : -1);
        return Of(flow);
    }

    static object Flow(Channel<int> channel) =>
        Of(channel, Churn(i => channel.Writer.TryWrite(i), () => channel.Reader.TryRead(out int taken) ? taken : -1));

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Fail() => throw new InvalidOperationException("out of stock", new IOException("disk"));

    static void Tick(object sender, EventArgs e) => Kept.Clear();

    static Address Thrown()
    {
        try
        {
            Fail();
        }
        catch (InvalidOperationException thrown)
        {
            Kept.Add(thrown);
        }
        return new Address(Kept[^1]);
    }

    [Scenario("contents")]
    public static object Run()
    {
        var queue = new Queue<int>();
        var stack = new Stack<int>();
        var blocking = new BlockingCollection<int>();
        var handlers = new EventHandler(new Widget().OnChanged) + Tick;
        var basket = new Basket { 4, 5 };
        Kept.AddRange([handlers, basket, Planted.Many<Customer>(Customers)]);
        return new
        {
            Ordered = new[]
            {
                Bag(new List<int>()), Bag(new LinkedList<int>()), Bag(new HashSet<int>()),
                Bag(new SortedSet<int>()), Bag(new ObservableCollection<int>()),
                Table(new Dictionary<string, string>()), Table(new SortedDictionary<string, string>()),
                Table(new SortedList<string, string>()), Table(new ConcurrentDictionary<string, string>()),
                Of(queue, Churn(queue.Enqueue, queue.Dequeue)), Of(stack, Churn(stack.Push, stack.Pop)),
                Of(blocking, Churn(blocking.Add, blocking.Take)),
                Flow(new ConcurrentQueue<int>()), Flow(new ConcurrentStack<int>()),
                Flow(Channel.CreateUnbounded<int>()), Flow(Channel.CreateBounded<int>(500)),
                Flow(Channel.CreateUnbounded<int>(new() { SingleReader = true })),
                Of(new Dictionary<int, int>()), Of(new List<string>()),
            },
            Unordered = new[] { Table(new Hashtable()), Flow(new ConcurrentBag<int>()) },
            Handlers = new Address(handlers),
            Exception = Thrown(),
            Basket = new Address(basket),
            Customers,
        };
    }
}
