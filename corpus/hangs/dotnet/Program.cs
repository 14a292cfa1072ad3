// Usage: dotnet Hangs.dll CASE[,CASE...] [MILLISECONDS]
// Starts each case, lets it run for that long, prints the planted threads' ids, and waits.
using System.Collections.Concurrent;
using System.Net;
using System.Net.Sockets;
using System.Reflection;
using System.Runtime.InteropServices;
using System.Text.Json;

namespace Hangs;

static class Program
{
    static readonly ConcurrentDictionary<string, int> Ids = new();
    static readonly List<object> Kept = [];

    static void Main(string[] args)
    {
        foreach (var name in args[0].Split(','))
        {
            var type = Assembly.GetExecutingAssembly().GetType($"Hangs.{name}", throwOnError: true);
            Kept.Add(Activator.CreateInstance(type));
        }
        Thread.Sleep(args.Length > 1 ? int.Parse(args[1]) : 700);
        Console.WriteLine(JsonSerializer.Serialize(Ids));
        Console.ReadLine();
    }

    [DllImport("libc")]
    static extern int gettid();

    public static Thread Start(string name, Action action)
    {
        var thread = new Thread(() => { Ids[name] = gettid(); action(); }, 256 << 10) { IsBackground = true, Name = name };
        thread.Start();
        return thread;
    }

    // Starts threads once those before them have had the time to take their locks.
    public static void Later(string name, int count, Action action)
    {
        Thread.Sleep(100);
        for (var i = 0; i < count; i++)
            Start($"{name}-{i}", action);
    }

    public static void Repeat(string name, int count, Action action) => Later(name, count, () => { for (; ; ) action(); });

    public static TcpListener Listen()
    {
        var listener = new TcpListener(IPAddress.Loopback, 0);
        listener.Start();
        Kept.Add(listener);
        return listener;
    }

    // A connection whose peer never answers.
    public static Socket Silent()
    {
        var socket = new Socket(SocketType.Stream, ProtocolType.Tcp);
        socket.Connect(Listen().LocalEndpoint);
        return socket;
    }
}

// System.Threading.Lock, which came after the oldest runtime that this is built for.
static class NewLock
{
    static readonly Type Type = Type.GetType("System.Threading.Lock");

    public static object Make() => Type is null ? new object() : Activator.CreateInstance(Type);

    public static Action Entry(object gate) =>
        Type is null ? () => Monitor.Enter(gate) : Type.GetMethod("Enter").CreateDelegate<Action>(gate);
}
