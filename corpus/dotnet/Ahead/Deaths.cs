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

    static void Exhaust()
    {
        while (true)
            Hoard.Add(new byte[1 << 20]);
    }
}
