using System.Runtime.InteropServices;
using Microsoft.Diagnostics.Runtime;

namespace ClrOracle;

static class Duplicates
{
    const int LengthOffset = 8, TextOffset = 12;

    /// <summary>Reads each text into one buffer, and allocates only for a text not seen before.</summary>
    [Command("strings")]
    static object Run(ClrRuntime runtime, string[] args)
    {
        var reader = runtime.DataTarget.DataReader;
        var stringType = runtime.Heap.StringType;
        var seen = new HashSet<string>().GetAlternateLookup<ReadOnlySpan<char>>();
        var buffer = new char[1024];
        ulong strings = 0, wasted = 0;

        foreach (var obj in runtime.Heap.EnumerateObjects())
        {
            if (obj.Type.MethodTable != stringType.MethodTable)
                continue;
            int length = reader.Read<int>(obj.Address + LengthOffset);
            if (length > buffer.Length)
                buffer = new char[length];
            var text = buffer.AsSpan(0, length);
            reader.Read(obj.Address + TextOffset, MemoryMarshal.AsBytes(text));
            strings++;
            if (!seen.Add(text))
                wasted += Program.Bytes(obj);
        }
        return new { Strings = strings, Wasted = wasted };
    }
}
