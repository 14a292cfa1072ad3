using System.Runtime.CompilerServices;

namespace Ahead;

sealed class Account { }

/// <summary>Two threads take two locks in opposite orders, and others wait in other ways.</summary>
static class Hang
{
    static readonly Account Balances = new();
#if NET9_0_OR_GREATER
    static readonly Lock Journal = new();
#else
    static readonly object Journal = new();
#endif
    static readonly object Mailbox = new();
    static readonly Barrier Both = new(2);
    static readonly SemaphoreSlim Gate = new(0, 1);
    static readonly TaskCompletionSource Reply = new();
    static readonly List<Task> Calls = [];

    public static string Run()
    {
        Program.Start("transfer", Transfer);
        Program.Start("audit", Audit);
        Program.Start("reader", Read);
        Program.Start("caller", Call);
        for (var i = 0; i < 3; i++)
            Calls.Add(Serve());
        Thread.Sleep(500);
        return $"\"calls\": {Calls.Count}";
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Transfer()
    {
        lock (Balances)
        {
            Both.SignalAndWait();
            lock (Journal)
                Calls.Clear();
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Audit()
    {
        lock (Journal)
        {
            Both.SignalAndWait();
            lock (Balances)
                Calls.Clear();
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Read()
    {
        lock (Mailbox)
            Monitor.Wait(Mailbox);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Call()
    {
        Reply.Task.Wait();
        Calls.Clear();
    }

    static async Task Serve()
    {
        await Task.CompletedTask;
        await Enter();
    }

    static async Task Enter() => await Gate.WaitAsync();
}
