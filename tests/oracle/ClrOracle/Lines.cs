using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using Microsoft.Diagnostics.Runtime;

namespace ClrOracle;

/// <summary>A frame's line, from ClrMD's IL offset and the framework's reader of PDBs.</summary>
static class Lines
{
    /// <summary>For a frame that is in a call. Null without a PDB, or in code that is on no line.</summary>
    public static int? Of(ClrStackFrame frame)
    {
        var path = Path.ChangeExtension(frame.Method?.Type?.Module.Name, ".pdb");
        if (!File.Exists(path))
            return null;
        int offset = frame.Method.GetILOffset(frame.InstructionPointer - 1);
        using var pdb = MetadataReaderProvider.FromPortablePdbStream(File.OpenRead(path));
        var method = MetadataTokens.MethodDefinitionHandle(frame.Method.MetadataToken);
        var points = pdb.GetMetadataReader().GetMethodDebugInformation(method).GetSequencePoints();
        return points.Where(point => point.Offset <= offset)
            .Select(point => point.IsHidden ? null : (int?)point.StartLine).LastOrDefault();
    }
}
