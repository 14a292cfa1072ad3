namespace Corpus;

/// <summary>The small scenarios in one process, so that one dump serves many tests.</summary>
static class Basics
{
    [Scenario("basics")]
    static object Run() => new
    {
        Pid = Environment.ProcessId,
        Version = Environment.Version.ToString(),
        Server = System.Runtime.GCSettings.IsServerGC,
        Holes = Holes.Run(),
        Roots = Roots.Run(),
        Collectible = Collectible.Run(),
        Names = Names.Run(),
        Fields = Fields.Run(),
        Paths = Paths.Run(),
        Finalizers = Finalizers.Run(),
        // These two come last: they plant young objects and garbage, which a collection would undo.
        Spaces = Spaces.Run(),
        Strings = Strings.Run(),
    };
}
