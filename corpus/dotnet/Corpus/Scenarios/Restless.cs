using System.Reflection;
using System.Reflection.Emit;

namespace Corpus.Restless;

sealed class Order
{
    public byte[] Payload = new byte[40];
    public Order Self;
}

sealed class Constant;

sealed class Scrap
{
    public object Other;
}

sealed class Finalizable
{
    ~Finalizable() => Interlocked.Increment(ref Churn.Finalized);
}

/// <summary>
/// Collects without rest, while threads allocate, replace the items of one static, begin and end,
/// and make and drop types. At every instant that static retains the same number of bytes.
/// </summary>
static class Churn
{
    const int Orders = 30_000, Constants = 5000, Workers = 2;

    public static int Finalized;
    static Order[] Book;
    static Constant[] Kept;

    /// <param name="args">"blocking" or "background"</param>
    [Scenario("restless")]
    static object Run(string[] args)
    {
        long each = Planted.Root(null, null, () => new Order(), _ => { }).Retained;
        var book = Planted.Root("static", "Corpus.Restless.Churn.Book", () => new Order[Orders],
            orders => Book = orders);
        for (int i = 0; i < Orders; i++)
            Book[i] = new Order();
        Kept = Planted.Many<Constant>(Constants);
        Program.OnCommand = _ =>
        {
            for (int i = 0; i < Workers; i++)
                new Thread(Allocate) { IsBackground = true }.Start();
            new Thread(Unload) { IsBackground = true }.Start();
            new Thread(() => Collect(args[0] == "blocking")) { IsBackground = true }.Start();
            return new { };
        };
        return new { book.Name, Retained = book.Retained + Orders * each, Constants };
    }

    static void Allocate()
    {
        var recent = new object[20_000];
        for (var random = new Random(); ;)
        {
            var order = new Order();
            order.Self = order;
            Book[random.Next(Orders)] = order;
            recent[random.Next(recent.Length)] = random.Next(5000) switch
            {
                0 => new byte[random.Next(90_000, 300_000)],
                < 20 => new Finalizable(),
                < 1000 => new object[random.Next(30)],
                _ => new Scrap { Other = new Scrap() },
            };
        }
    }

    static void Unload()
    {
        for (; ; Thread.Sleep(5))
        {
            Planted.OnPassingThread(() =>
            {
                var builder = AssemblyBuilder
                    .DefineDynamicAssembly(new AssemblyName("Brief"), AssemblyBuilderAccess.RunAndCollect)
                    .DefineDynamicModule("Brief").DefineType("Brief", TypeAttributes.Public);
                builder.DefineField("Own", typeof(object), FieldAttributes.Public | FieldAttributes.Static);
                var type = builder.CreateType();
                type.GetField("Own").SetValue(null, Activator.CreateInstance(type));
                return type.Name;
            });
        }
    }

    static void Collect(bool blocking)
    {
        for (int i = 0; ; i++)
        {
            GC.Collect(blocking ? i % 3 : 2, GCCollectionMode.Forced, blocking, compacting: blocking);
            Thread.Sleep(blocking ? 10 : 1);
        }
    }
}
