using System.Security.Cryptography;
using System.Security.Cryptography.X509Certificates;

namespace Service.Devices;

// Native: a certificate is loaded for each handshake and kept, and OpenSSL holds its contents.
// Fix: keep only the thumbprint in HandshakeLog._seen, and dispose the certificate.
[Scenario("device-trust")]
sealed class DeviceTrust : Scenario
{
    public override void Map(WebApplication app)
    {
        var presented = Issue();
        var log = new HandshakeLog();
        app.MapGet("/handshake/{id}", (int id) => log.Note(id, presented));
    }

    public override Task Drive(Client client) => client.Get("/handshake", 620, parallel: 2);

    static byte[] Issue()
    {
        using var key = ECDsa.Create(ECCurve.NamedCurves.nistP256);
        var request = new CertificateRequest("CN=meter", key, HashAlgorithmName.SHA256);
        var names = new SubjectAlternativeNameBuilder();
        for (var i = 0; i < 1400; i++)
            names.AddDnsName($"meter-{i:D6}.devices.example");
        request.CertificateExtensions.Add(names.Build());
        var now = DateTimeOffset.UtcNow;
        using var certificate = request.CreateSelfSigned(now, now.AddDays(30));
        return certificate.RawData;
    }
}

sealed record Handshake(int Device, X509Certificate2 Certificate);

sealed class HandshakeLog
{
    readonly List<Handshake> _seen = [];

    public void Note(int device, byte[] presented)
    {
        var handshake = new Handshake(device, new X509Certificate2(presented));
        lock (_seen)
            _seen.Add(handshake);
    }
}
