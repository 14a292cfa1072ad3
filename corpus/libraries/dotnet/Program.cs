// Usage: dotnet Libraries.dll CASE...
// Fills the structures of the named cases side by side, prints a line of JSON and waits for the
// end of the input. Each case takes about 2 MiB, so that none is too small a part of the heap.
namespace Libraries;

abstract class Case
{
    public virtual int Requests => 2000;

    public abstract void Handle(int request);
}

class Item(int size = 1000)
{
    readonly byte[] _data = new byte[size];

    public void Notice<T>(T value) { }
}

sealed class Resource : Item, IDisposable
{
    public void Dispose() { }
}

static class Program
{
    static void Main(string[] names)
    {
        foreach (var name in names)
        {
            var chosen = (Case)Activator.CreateInstance(Type.GetType("Libraries." + name, true))!;
            // A thread of its own keeps one case's execution context from the next.
            new Thread(() => Serve(chosen)) { IsBackground = true }.Start();
            Served.Wait();
        }
        GC.Collect();
        GC.WaitForPendingFinalizers();
        GC.Collect();
        Console.WriteLine($$"""{"cases": {{names.Length}}}""");
        Console.In.ReadToEnd();
    }

    static readonly SemaphoreSlim Served = new(0);
    static readonly Dictionary<string, Case> Cases = [];

    static void Serve(Case chosen)
    {
        Cases[chosen.GetType().Name] = chosen;
        for (var i = 0; i < chosen.Requests; i++)
            chosen.Handle(i);
        Served.Release();
        Thread.Sleep(Timeout.Infinite);
    }
}
