# What a100.yaml needs in an AWS account. `timecsl cluster setup` deploys it under the cluster's name.
AWSTemplateFormatVersion: "2010-09-09"
Description: Bucket, roles, firewall and launch templates of a timecsl cluster. It starts no machine.

Parameters:
  SshFrom:
    Type: String
    Description: The IPv4 range that may use SSH.
  Vpc:
    Type: AWS::EC2::VPC::Id
  Image:
    Type: AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>
    Description: One image for head and workers, as Ray needs the same Python on both.
    Default: /aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id

Resources:
  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      LifecycleConfiguration:
        Rules:
          # A machine that is taken away mid-write leaves parts that are billed.
          - Status: Enabled
            AbortIncompleteMultipartUpload: {DaysAfterInitiation: 1}

  Firewall:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: SSH from one range, and anything between the nodes
      VpcId: !Ref Vpc
  Ssh:
    Type: AWS::EC2::SecurityGroupIngress
    Properties:
      GroupId: !GetAtt Firewall.GroupId
      IpProtocol: tcp
      FromPort: 22
      ToPort: 22
      CidrIp: !Ref SshFrom
  BetweenNodes:
    Type: AWS::EC2::SecurityGroupIngress
    Properties:
      GroupId: !GetAtt Firewall.GroupId
      IpProtocol: "-1"
      SourceSecurityGroupId: !GetAtt Firewall.GroupId

  UseBucket:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Roles: [!Ref HeadRole, !Ref WorkerRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: ["s3:ListBucket", "s3:GetBucketLocation"]
            Resource: !Sub arn:${AWS::Partition}:s3:::${Bucket}
          - Effect: Allow
            Action: ["s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"]
            Resource: !Sub arn:${AWS::Partition}:s3:::${Bucket}/*

  WorkerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: ec2.amazonaws.com}}
  HeadRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: ec2.amazonaws.com}}

  # What Ray's autoscaler does. It can touch only machines that carry this cluster's name.
  RunWorkers:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Roles: [!Ref HeadRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: ["ec2:DescribeInstances", "ec2:DescribeInstanceTypes"]
            Resource: "*"
          - Effect: Allow
            Action: ["ec2:RunInstances"]
            Resource: !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
            Condition:
              StringEquals: {"aws:RequestTag/ray-cluster-name": !Ref "AWS::StackName"}
          - Effect: Allow
            Action: ["ec2:RunInstances"]
            Resource:
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:security-group/${Firewall}
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:launch-template/${WorkerTemplate}
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:key-pair/*
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:network-interface/*
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:spot-instances-request/*
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:volume/*
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:*:subnet/*
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:*:image/*
              - !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:*:snapshot/*
          - Effect: Allow
            Action: ["ec2:CreateTags"]
            Resource: !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:*/*
            Condition:
              StringEquals: {"ec2:CreateAction": RunInstances}
          - Effect: Allow
            Action: ["ec2:CreateTags", "ec2:TerminateInstances"]
            Resource: !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
            Condition:
              StringEquals: {"aws:ResourceTag/ray-cluster-name": !Ref "AWS::StackName"}
          - Effect: Allow
            Action: ["iam:PassRole"]
            Resource: !GetAtt WorkerRole.Arn
          - Effect: Allow  # an account's first spot request needs it
            Action: ["iam:CreateServiceLinkedRole"]
            Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/aws-service-role/spot.amazonaws.com/*
          - Effect: Allow  # to learn the bucket's name
            Action: ["cloudformation:DescribeStacks"]
            Resource: !Ref "AWS::StackId"

  HeadProfile:
    Type: AWS::IAM::InstanceProfile
    Properties:
      Roles: [!Ref HeadRole]
  WorkerProfile:
    Type: AWS::IAM::InstanceProfile
    Properties:
      Roles: [!Ref WorkerRole]

  HeadTemplate:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      LaunchTemplateName: !Sub ${AWS::StackName}-head
      LaunchTemplateData:
        ImageId: !Ref Image
        IamInstanceProfile: {Arn: !GetAtt HeadProfile.Arn}
        SecurityGroupIds: [!GetAtt Firewall.GroupId]
        MetadataOptions: {HttpTokens: required}
  WorkerTemplate:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      LaunchTemplateName: !Sub ${AWS::StackName}-worker
      LaunchTemplateData:
        ImageId: !Ref Image
        IamInstanceProfile: {Arn: !GetAtt WorkerProfile.Arn}
        SecurityGroupIds: [!GetAtt Firewall.GroupId]
        MetadataOptions: {HttpTokens: required}

Outputs:
  Results:
    Value: !Sub s3://${Bucket}
