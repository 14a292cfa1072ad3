using System.Runtime.InteropServices;

namespace Ahead;

/// <summary>
/// <c>Ahead SCENARIO [COUNT]</c> plants something, prints the right answers as one line of JSON and
/// waits to be dumped. A line of input makes the scenarios that end the process do so.
/// </summary>
static class Program
{
    public static Action OnLine;

    static void Main(string[] args) => Run(args[0], args.Length > 1 ? int.Parse(args[1]) : 0);

    /// <summary>Where it is built as a shared library, its host calls this.</summary>
    [UnmanagedCallersOnly(EntryPoint = "plant")]
    static void Plant() => Run("planted", 0);

    static void Run(string scenario, int count)
    {
        var input = Console.In;
        Console.Out.Flush();
        string answers = null;
        // A thread that then ends leaves no stale stack slot.
        var worker = new Thread(() => answers = scenario switch
        {
            "planted" => Planted.Run(),
            "busy" => Busy.Run(),
            "collecting" => Busy.Collect(),
            "many" => Busy.Many(count),
            "hang" => Hang.Run(),
            _ => Deaths.Prepare(scenario),
        });
        worker.Start();
        worker.Join();
        Console.WriteLine("{" + answers + "}");
        while (input.ReadLine() != null)
            OnLine?.Invoke();
        Environment.Exit(0);
    }

    public static void Start(string name, ThreadStart work) =>
        new Thread(work) { Name = name, IsBackground = true }.Start();
}
