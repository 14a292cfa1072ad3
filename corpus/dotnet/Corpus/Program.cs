using System.Reflection;
using System.Text.Json;

namespace Corpus;

/// <summary>
/// Marks a static method <c>object Run()</c> or <c>object Run(string[] args)</c> that plants
/// something in the heap and returns the right answers about it.
/// </summary>
[AttributeUsage(AttributeTargets.Method)]
sealed class ScenarioAttribute(string name) : Attribute
{
    public string Name => name;
}

/// <summary>
/// <c>Corpus SCENARIO [ARGUMENT...]</c> runs a scenario, prints its answers as one line of JSON and
/// waits to be dumped. It ends when its standard input does.
/// </summary>
static class Program
{
    /// <summary>A scenario may set this to answer each line of input with a line of JSON.</summary>
    public static Func<string, object> OnCommand;

    static readonly JsonSerializerOptions Json = new()
    {
        PropertyNamingPolicy = JsonNamingPolicy.SnakeCaseLower,
    };

    static int Main(string[] args)
    {
        var scenarios = FindScenarios();
        if (args.Length == 0 || !scenarios.TryGetValue(args[0], out var scenario))
        {
            Console.Error.WriteLine("scenarios: " + string.Join(' ', scenarios.Keys));
            return 2;
        }

        // Start-up allocates, and a collection after the scenario would move what it planted.
        var input = Console.In;
        Console.Out.Flush();
        JsonSerializer.Serialize(new { Ready = new[] { 1 } }, Json);

        object[] arguments = scenario.GetParameters().Length == 0 ? null : [args[1..]];
        Answer(() => scenario.Invoke(null, BindingFlags.DoNotWrapExceptions, null, arguments, null));
        while (input.ReadLine() is { } line)
            Answer(() => OnCommand(line));
        Environment.Exit(0);
        return 0;
    }

    static SortedDictionary<string, MethodInfo> FindScenarios()
    {
        const BindingFlags Statics = BindingFlags.Static | BindingFlags.Public | BindingFlags.NonPublic;
        var found = new SortedDictionary<string, MethodInfo>();
        foreach (var method in typeof(Program).Assembly.GetTypes().SelectMany(t => t.GetMethods(Statics)))
        {
            if (method.GetCustomAttribute<ScenarioAttribute>() is { } scenario)
                found.Add(scenario.Name, method);
        }
        return found;
    }

    /// <summary>Works on a thread that then ends, so that no stale stack slot holds anything.</summary>
    static void Answer(Func<object> work)
    {
        string text = null;
        var thread = new Thread(() => text = JsonSerializer.Serialize(work(), Json));
        thread.Start();
        thread.Join();
        Console.WriteLine(text);
    }
}
