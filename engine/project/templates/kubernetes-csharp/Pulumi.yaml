name: kubernetes-csharp
description: "nginx in C# (untried)"
runtime: dotnet
