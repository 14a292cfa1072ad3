using System.Runtime.InteropServices;

namespace Owners;

/// <summary>What a host of another runtime starts.</summary>
static class Guest
{
    static readonly List<Order> Kept = [];

    [UnmanagedCallersOnly]
    public static void Start() => Order.Repeat(_ => Kept.Add(new Order()));
}
