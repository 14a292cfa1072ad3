using System.Runtime.Loader;

namespace Corpus;

sealed class PluginItem;
sealed class PluginHandle;

/// <summary>Runs in a second, collectible copy of this assembly.</summary>
static class Plugin
{
    public const int Items = 1400;

    static PluginItem[] State;

    public static object[] Start()
    {
        State = Planted.Many<PluginItem>(Items);
        return [State, new PluginHandle()];
    }
}

/// <summary>
/// An unloading context that one object of its own keeps loaded. That object has no fields: only
/// its type leads to the loader allocator, and from there to the context's statics.
/// </summary>
static class Collectible
{
    static object Survivor;

    [Scenario("collectible")]
    public static object Run() => Planted.OnPassingThread(() =>
    {
        var context = new AssemblyLoadContext("plugin", isCollectible: true);
        var copy = context.LoadFromAssemblyPath(typeof(Plugin).Assembly.Location);
        var made = (object[])copy.GetType(typeof(Plugin).FullName).GetMethod(nameof(Plugin.Start)).Invoke(null, null);
        Survivor = made[1];
        context.Unload();
        return new { Root = "Corpus.Collectible.Survivor", State = new Address(made[0]), Plugin.Items };
    });
}
