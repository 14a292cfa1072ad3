using System.Runtime.InteropServices;
using Corpus;

namespace Owners;

sealed class Service
{
    public readonly List<Order> Orders = [];
}

/// <summary>
/// <c>growing</c>: each line of input adds objects to one table, and numbers to another that has room
/// for them. A full service stays as it is, while a second, empty one appears.
/// </summary>
static class Growing
{
    const int StepOrders = 500, FirstNumbers = 150_000, StepNumbers = 15_000, Room = 250_000;

    static readonly Dictionary<int, Order> Pending = [];
    static readonly Dictionary<long, long> Seen = new(Room);
    static Service spare;

    [Scenario("growing")]
    public static object Run()
    {
        var service = new Service();
        Order.Repeat(_ => service.Orders.Add(new Order()));
        GCHandle.Alloc(service);
        Corpus.Program.OnCommand = _ =>
        {
            spare = new Service();
            return Add(StepOrders, StepNumbers);
        };
        return Add(Order.Count, FirstNumbers);
    }

    /// <summary>With this in the program, one dump cannot tell whether the table leaks.</summary>
    public static void Finish(int id) => Pending.Remove(id);

    static object Add(int orders, int numbers)
    {
        for (int i = 0; i < orders; i++)
            Pending.Add(Pending.Count, new Order());
        for (int i = 0; i < numbers; i++)
            Seen[Seen.Count] = i;
        return new { StepOrders, StepNumbers };
    }
}
