using System.Reflection;
using System.Text.Json;
using Microsoft.Diagnostics.Runtime;

namespace ClrOracle;

/// <summary>Marks a static method <c>object Run(ClrRuntime runtime, string[] args)</c>.</summary>
[AttributeUsage(AttributeTargets.Method)]
sealed class CommandAttribute(string name) : Attribute
{
    public string Name => name;
}

/// <summary><c>ClrOracle COMMAND DUMP [ARGUMENT...]</c> prints ClrMD's answer as JSON.</summary>
static class Program
{
    static int Main(string[] args)
    {
        const BindingFlags Statics = BindingFlags.Static | BindingFlags.Public | BindingFlags.NonPublic;
        var commands = typeof(Program).Assembly.GetTypes().SelectMany(type => type.GetMethods(Statics))
            .Where(method => method.IsDefined(typeof(CommandAttribute)))
            .ToDictionary(method => method.GetCustomAttribute<CommandAttribute>().Name);
        if (args.Length < 2 || !commands.TryGetValue(args[0], out var command))
        {
            Console.Error.WriteLine("commands: " + string.Join(' ', commands.Keys));
            return 2;
        }

        // With no symbol path, ClrMD looks for files on this machine only.
        var options = new DataTargetOptions { UseLockFreeMemoryMapReader = true, SymbolPaths = [] };
        using var target = DataTarget.LoadDump(args[1], options);
        var clr = target.ClrVersions.Single();
        var dac = Path.Combine(Path.GetDirectoryName(clr.ModuleInfo.FileName), "libmscordaccore.so");
        using var runtime = clr.CreateRuntime(dac, ignoreMismatch: true);

        var answer = command.Invoke(null, BindingFlags.DoNotWrapExceptions, null, [runtime, args[2..]], null);
        var json = new JsonSerializerOptions { PropertyNamingPolicy = JsonNamingPolicy.SnakeCaseLower };
        Console.WriteLine(JsonSerializer.Serialize(answer, json));
        return 0;
    }

    public static string Hex(ulong address) => $"0x{address:x}";

    public static ulong ParseAddress(string text) => Convert.ToUInt64(text, 16);

    /// <summary>The space that an object takes; ClrMD's size leaves out the alignment.</summary>
    public static ulong Bytes(ClrObject obj) => (obj.Size + 7) & ~7ul;
}
