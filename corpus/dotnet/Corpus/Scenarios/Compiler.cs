using System.Reflection;
using System.Text;

namespace Corpus;

/// <summary>
/// <c>compiler CSC.DLL SOURCES</c> runs the C# compiler on a folder, and holds it when it prints its
/// first warning, with the syntax trees and symbols still in its heap. Its names are very long.
/// </summary>
static class Compiler
{
    sealed class Trap(SemaphoreSlim reached) : TextWriter
    {
        public override Encoding Encoding => Encoding.UTF8;

        public override void Write(char value)
        {
            reached.Release();
            Thread.Sleep(Timeout.Infinite);
        }
    }

    [Scenario("compiler")]
    public static object Run(string[] args)
    {
        string[] spaces = ["", ".IO", ".Linq", ".Collections.Generic", ".Threading", ".Threading.Tasks"];
        File.WriteAllLines("usings.cs", spaces.Select(name => $"global using System{name};"));
        var framework = ((string)AppContext.GetData("TRUSTED_PLATFORM_ASSEMBLIES")).Split(':')
            .Where(path => Path.GetFileName(path).StartsWith("System."));
        string[] line =
        [
            "-nologo", "-noconfig", "-unsafe", "-out:out.dll", "usings.cs", $"-recurse:{args[1]}/*.cs",
            .. framework.Select(path => $"-r:{path}"),
        ];

        var (reached, console) = (new SemaphoreSlim(0), Console.Out);
        Console.SetOut(new Trap(reached));
        var main = Assembly.LoadFrom(args[0]).EntryPoint;
        new Thread(() => main.Invoke(null, [line])) { IsBackground = true }.Start();
        reached.Wait();
        Console.SetOut(console);
        return new { };
    }
}
