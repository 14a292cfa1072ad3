using System.Runtime.CompilerServices;

namespace Ahead;

static class Deaths
{
    static readonly List<byte[]> Hoard = [];

    public static string Prepare(string how)
    {
        Program.OnLine = how switch
        {
            "throw" => Wrap,
            "fail-fast" => () => Environment.FailFast("the ledger is corrupt"),
            "overflow" => () => Descend(0),
            "null" => () => Console.WriteLine(Length(null)),
            "out-of-memory" => Exhaust,
            _ => throw new ArgumentException(how),
        };
        return "";
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Parse()
    {
        if (Hoard.Count == 0)
            throw new FormatException("no digits"); // throws
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Wrap()
    {
        try
        {
            Parse();
        }
        catch (FormatException cause)
        {
            throw new InvalidOperationException("bad order", cause);
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Length(byte[] bytes) => bytes.Length; // faults

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Descend(int depth) => depth < 0 ? 0 : Descend(depth + 1) + Descend(depth + 2);

    static void Exhaust()
    {
        while (true)
            Hoard.Add(new byte[1 << 20]);
    }
}
