using System.Reflection;
using Corpus;

namespace Leaks;

/// <summary>Marks a method <c>Expected Run(bool fix)</c> that does some work, and leaks unless fixed.</summary>
[AttributeUsage(AttributeTargets.Method)]
sealed class LeakAttribute(string name) : Attribute
{
    public string Name => name;
}

/// <summary>What a report must say. <c>Names</c> are what the programmer would search the source for.</summary>
sealed record Expected(string Shape, string Type, int Count, params string[] Names)
{
    public long Retained { get; init; } = (long)Plant.Count * Plant.Each;
}

/// <summary>An object that is large enough for <see cref="Plant.Count"/> of them to be a suspect.</summary>
class Heavy
{
    readonly byte[] payload = new byte[Plant.Each];

    public int Use() => payload.Length;
}

/// <summary><c>leak NAME...</c> plants the leaks of those names, and <c>fixed NAME...</c> their twins.</summary>
static class Plant
{
    public const int Count = 2000, Each = 10_000;

    [Scenario("leak")]
    public static object Leak(string[] names) => Run(names, fix: false);

    [Scenario("fixed")]
    public static object Fixed(string[] names) => Run(names, fix: true);

    public static void Repeat(Action<int> work)
    {
        for (int i = 0; i < Count; i++)
            work(i);
    }

    public static WebApplication WebApp(Action<IServiceCollection> addServices)
    {
        var builder = WebApplication.CreateBuilder();
        builder.Logging.ClearProviders();
        builder.WebHost.UseUrls("http://127.0.0.1:0");
        addServices(builder.Services);
        return builder.Build();
    }

    static Dictionary<string, Expected> Run(string[] names, bool fix)
    {
        var leaks = typeof(Heavy).Assembly.GetTypes()
            .SelectMany(type => type.GetMethods())
            .Where(method => method.IsDefined(typeof(LeakAttribute)))
            .ToDictionary(method => method.GetCustomAttribute<LeakAttribute>().Name);
        var answers = names.ToDictionary(
            name => name,
            name => Planted.OnPassingThread(() => (Expected)leaks[name].Invoke(null, [fix])));

        // A context takes several rounds to unload.
        for (int round = 0; fix && round < 4; round++)
        {
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
        return answers;
    }
}
